"""scikit-learn's own checks."""

import functools

import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks

import omsfast

ESTIMATORS = [
    omsfast.Whitener(),
    omsfast.Whitener(log=False),
    omsfast.KMeans(2, n_init=2),
    omsfast.NearestNeighbors(),
    omsfast.KNeighborsTransformer(),
    omsfast.KNeighborsClassifier(max_angle=0),  # a turn would merge the checks' classes
]
# The checks' tables have all sorts of widths, so no one ring size suits them all.
RING_SIZES = 2, 3, 5

EXCUSED = {
    "check_fit2d_1feature": "one column is no ring, and the refusal is worded in rings",
}
EXTRA = [estimator_checks.check_dataframe_column_names_consistency]
EXTRA_FOR_TRANSFORMERS = [
    estimator_checks.check_get_feature_names_out_error,
    estimator_checks.check_transformer_get_feature_names_out,
    estimator_checks.check_transformer_get_feature_names_out_pandas,
    estimator_checks.check_set_output_transform,
    estimator_checks.check_set_output_transform_pandas,
    estimator_checks.check_global_output_transform_pandas,
]


def checks_of(estimator):
    name = type(estimator).__name__
    extra = EXTRA + EXTRA_FOR_TRANSFORMERS * hasattr(estimator, "transform")
    usual = [check for _, check in estimator_checks.estimator_checks_generator(estimator)]
    for check in usual + [functools.partial(check, name) for check in extra]:
        if check.func.__name__ not in EXCUSED:
            yield pytest.param(estimator, check, id=f"{estimator}-{check.func.__name__}")


def blames_the_ring_size(error):
    return error is not None and (
        "holds no rings of" in str(error)
        or blames_the_ring_size(error.__cause__ or error.__context__)
    )


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")  # on purpose
@pytest.mark.parametrize(("estimator", "check"), [c for e in ESTIMATORS for c in checks_of(e)])
def test_scikit_learns_checks_pass(estimator, check):
    for size in RING_SIZES:
        try:
            check(clone(estimator).set_params(orientations=size))
            break
        except Exception as error:
            if not blames_the_ring_size(error) or size == RING_SIZES[-1]:
                raise


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_mixin_order,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_set_params,
        estimator_checks.check_valid_tag_types,
    ],
)
@pytest.mark.parametrize("name", ["GaborFeatures", "SurfaceFeatures"])
def test_image_transformers_pass_the_checks_that_feed_no_table(check, name):
    check(name, getattr(omsfast, name)())
