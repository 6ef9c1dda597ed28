"""Gabor responses by FFT, for the filters of a bank (`bank.py`, `gains.py`).

An image is transformed once (`spectrum.py`). Each filter passes a narrow band of that spectrum,
so the band is folded onto a small grid (`lattice.py`, `filters.py`), whose inverse transform
gives exact samples of the response on a sparse lattice (`response.py`). Every transform is a
strip of eight rows, which FFTW runs from inside the kernels (`fft.py`).

`statistics.py` keeps each response's mean and deviation. `sampling.py` keeps the responses
themselves, on a grid of the caller's choice: for surface rings, segmentation and plots.
"""
