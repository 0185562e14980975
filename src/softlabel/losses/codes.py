"""The numbers by which the compiled kernel knows the terms, and the channels of its targets."""

(
    CROSS_ENTROPY,
    TOP_CROSS_ENTROPY,
    SQUARED_ERROR,
    TOP_L1,
    MARGIN_HINGE,
    RIVAL_HINGE,
    L1,
    ENTROPY_L1,
    REST_L1,
    LDML,
    CAD,
    QFD2,
    CJS,
    MEAN_L1,
) = range(14)

# Channels that follow the degrees: each row's top label, and its sample weight. Where several
# labels tie for the top, the first holds minus their number.
TOP, WEIGHT = range(2)

ABOUT_THE_TOP = TOP_CROSS_ENTROPY, TOP_L1, MARGIN_HINGE, RIVAL_HINGE, REST_L1
