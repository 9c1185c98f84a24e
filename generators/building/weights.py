"""How often the generators do what. Tables hold relative weights, plainest first; the rest are chances."""

# Cases
SIZES = {10: 2, 20: 6, 30: 7, 45: 4, 60: 2, 80: 1}
# A kind of finding that few graphs can give is sought in small ones, where less else goes wrong first.
SMALL_SIZES = {10: 1, 20: 1}
WILD = 0.25
# A call costs a fiftieth of compiling, and odd values are what a wild case is for.
FEEDS = {3: 15, 2: 3, 1: 2}
WILD_FEEDS = {3: 3, 4: 1}
GRADIENTS = 0.025
INVALID_OPERAND = 0.007
FETCH_DIRECTLY = 0.1
# The chance that a step of a focused case, or a setting of it, serves the focus.
FOCUS = 0.6
# How many times as often a pattern is planted under a focus on its trait.
FOCUSED_PATTERN = 60
# The same for a hazard or a place.
FAVOURED = 40
# The weight, among the steps, of adding an op that a focus names.
FOCUSED_OP = 40

# Settings
SESSION = 0.4
ONEDNN = 0.5
AGGRESSIVE = 0.15
OPTIONAL_PASS = 0.06
OPTIONAL_DATA_PASS = 0.3
THREADS = 0.1
THREADS_WHEN_CONCURRENT = 0.65
PLACEMENTS = {"anywhere": 176, "partly second": 17, "wholly second": 3, "partly other": 1, "wholly other": 3}
STEP_ELSEWHERE = 0.4

# Schedules
RACE = 0.04
CALL_AGAIN = 0.15
DRAIN = 0.8
EPOCHS = {1: 4, 2: 1}

# What a step of growth adds. Each case uses only some of the features, which lets those meet more often.
STEPS = {"op": 37, "surveyed op": 5, "pattern": 44, "hazard": 4}
FEATURES = {
    "sums": 14,
    "control-edges": 8,
    "calls": 10,
    "branches": 12,
    "switches": 8,
    "loops": 14,
    "lists": 5,
    "variables": 12,
    "references": 10,
    "containers": 3,
    "assertions": 7,
    "datasets": 6,
}
FEATURE_ENABLED = 0.22
FEATURE_ENABLED_WHEN_PLACED = 0.45
MOST_NESTING = 3
# A case with a pipeline takes four times as long as another, so the patterns of tf.data come up less often.
DATA_PATTERN = 0.3

# Operands
SOURCES = {"pool": 60, "input": 18, "constant": 14, "later output": 5, "producer": 3}
PARTNER_SOURCES = {"pool": 38, "input": 20, "constant": 34, "later output": 5, "producer": 3}
VARYING_SOURCES = {"input": 42, "pool": 42, "later output": 11, "producer": 5}
SAME_OPERAND = 0.1
BROADCAST = 0.4
CLAMP = 0.3
UPDATE_FROM_ITSELF = 0.35
FED_INDEX = 0.05
FED_DATA_INDEX = 0.4
WIDE_INDEX = 0.25
STRAY_INDEX = 0.3
DECLARED_SHAPES = {"whole": 82, "some dimensions": 12, "nothing": 6}
ENSURE_SHAPE = 0.9
# Of a surveyed call: that all its operands are constants, and that a free one has the survey's own values.
CONSTANT_CALL = 0.25
SURVEYED_OPERAND = 0.2

DTYPES = {
    "float32": 110,
    "int32": 22,
    "float64": 16,
    "int64": 10,
    "float16": 9,
    "bfloat16": 7,
    "complex64": 7,
    "bool": 6,
    "uint8": 6,
    "int8": 4,
    "int16": 4,
    "complex128": 3,
    "uint16": 2,
    "uint32": 2,
    "uint64": 2,
}
RANKS = {0: 10, 1: 24, 2: 36, 3: 17, 4: 10, 5: 2}
DIMENSIONS = {2: 60, 1: 36, 3: 44, 4: 32, 5: 8, 6: 6, 8: 8, 9: 3, 16: 3, 17: 2, 33: 1}
EMPTY = 0.035

# Values. A constant is more often one of the numbers that rewrites look for.
INPUT_STYLES = {"integers": 8, "fractions": 8, "ties": 2, "zeros": 1}
CONSTANT_STYLES = {
    "integers": 6,
    "fractions": 5,
    "uniform": 6,
    "ones": 4,
    "zeros": 3,
    "minus ones": 1,
    "epsilon": 2,
}
WILD_STYLES = {"rough": 3, "extremes": 3, "specials": 3, "one extreme": 3, "one special": 1}
WILD_TENSOR = 0.45

# Control flow
LOWERED = 0.65
# Of the lowered loops and branches, and of the calls.
AS_V1 = 0.4
AS_OP = 0.2
NOINLINE = 0.25
TRIPS = {2: 6, 1: 3, 3: 6, 0: 2, 5: 3}
MANY_TRIPS = 24
LONG_LOOP = 0.15
ODD_COUNTING = 0.4
PARALLEL_ITERATIONS = {10: 6, 1: 2, 2: 1, 32: 2}
CONSTANT_PREDICATE = 0.25
NEARLY_CONSTANT = 0.3
ASSERTION_FAILS = 0.3

# Datasets
COMPONENTS = {1: 5, 2: 2, 3: 1}
SHARED_DATASET = 0.25
DATASET_PLACES = {"pipeline": 9, "function": 9, "graph": 2}
COMPUTED_COUNT = 0.4
DATASET_FLAG = 0.2
TUNED_DATASET = 0.15

# Sums
TERMS = {2: 8, 3: 12, 4: 8, 5: 4, 8: 2, 17: 1, 32: 1}

# Hazards
HAZARDS_PER_PATTERN = {0: 5, 1: 4, 2: 1}
MANY_HAZARDS = {1: 2, 2: 3, 3: 2}
EFFECT_BETWEEN = 0.6
# Of the cases that run in a Session, and then how many nodes.
FEEDS_INTERMEDIATES = 0.15
FED_INTERMEDIATES = {1: 1, 2: 2, 3: 1}
PLACES = {
    "here": 80,
    "function": 4,
    "procedure": 1,
    "loop body": 5,
    "loop condition": 1,
    "branch": 4,
    "switch": 5,
    "dataset function": 1,
}

# Mutations
MUTATIONS_PER_CHILD = {1: 1, 2: 2, 3: 3, 4: 2}
TWEAKS = {"dtype": 4, "shape": 3, "value": 4, "attribute": 3, "op": 3, "setting": 3, "feed": 2}
MUTATIONS = {"pattern": 10, "grow": 5, "hazard": 10, "splice": 5, "wrap": 3, **TWEAKS}

# Copies of what lies around a rewritten node. It has been seen plain, so they get more of everything.
TRANSPLANT = 0.85
MOST_COPIES = 3
COPIED_NODES = 14
WILD_COPY = 0.35
TWEAKS_PER_COPY = {0: 2, 1: 2, 2: 1}

# Ops
OP_FAMILIES = {
    "arithmetic": 22,
    "unary": 16,
    "binary": 12,
    "elementwise": 9,
    "reductions": 10,
    "shapes": 11,
    "pieces": 9,
    "indexing": 4,
    "matrices": 3,
    "windows": 2,
    "layers": 3,
    "solvers": 1,
    "images": 1,
}

# XLA. Compiling takes time for each node, and one failure hides all else, so its cases are small.
XLA_SIZES = {8: 4, 12: 5, 18: 4, 28: 2}
XLA_FEEDS = {3: 1}
XLA_STEPS = {"op": 15, "surveyed op": 1, "pattern": 70, "hazard": 4}
XLA_GRADIENTS = 0.08
# Most of its kernels treat some special value in their own way, and that is only a minor finding.
XLA_WILD = 0.08
XLA_WILD_INTEGERS = 0.2
CLUSTERED = 0.22
# XLA generates code for each dtype, and integers are compared exactly.
XLA_DTYPES = DTYPES | {
    "float32": 50,
    "int32": 36,
    "int64": 14,
    "uint8": 8,
    "int8": 7,
    "uint32": 5,
    "uint64": 4,
}
# How much more XLA's own patterns weigh than Grappler's, which are planted too.
XLA_PATTERN = 3
BOUNDED_RESULT = 0.15
NEAR_MISS = 0.06
# Of the cases of XLA's sweep. The first few hold many ops each. A breach that is refused costs a tenth.
TRIALS = {
    "fed": 12,
    "constant": 4,
    "folded": 3,
    "folded zeros": 8,
    "outside its domain": 8,
    "gradient": 8,
    "gives a size": 2,
    "sized by data": 14,
    "empty": 24,
    "empty at run time": 5,
    "stray index": 24,
    "other attribute": 12,
    "other shape": 28,
    "other size at run time": 7,
    "wider": 6,
    "large": 4,
}
STYLES_OUTSIDE = {"integers": 3, "fractions": 3, "rough": 2, "sizeable": 4}
# How far a bound on a size that depends on data lies above the size.
SPARE_ROWS = {0: 2, 1: 2, 2: 2, 5: 1}
