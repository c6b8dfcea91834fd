"""Recurrent networks, against their equations in NumPy."""

import ctypes
from dataclasses import dataclass, replace

import numpy as np
import pytest
from cudnn import (
    BAD_PARAM,
    DOUBLE,
    FLOAT,
    NUMERICAL,
    REALS,
    TOLERANCES,
    Result,
    Tensor,
    call,
    descriptor,
    dnn,
    factor,
    handle,
    ints,
    managed,
    random,
    real,
    run,
    size,
)

RELU, TANH, LSTM, GRU = range(4)
BY_STEP, PACKED, BY_SEQUENCE = range(3)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@dataclass
class Network:
    cell: int = LSTM
    lengths: tuple = (2, 4, 1, 4, 3)
    layout: int = BY_STEP
    layers: int = 2
    directions: int = 2
    input: int = 3
    hidden: int = 5
    projected: int = 0
    biases: int = 2
    skips: bool = False
    clip: float = np.inf
    has_states: bool = True
    dropout: float = 0

    def __post_init__(self):
        self.output = self.projected or self.hidden
        self.gates = {LSTM: 4, GRU: 3}.get(self.cell, 1)
        self.passes = self.layers * self.directions
        self.valid = np.arange(max(self.lengths) + 1)[:, None] < self.lengths
        rows = self.gates * self.hidden
        inputs = [self.input * (not self.skips)] * self.directions
        inputs += [self.directions * self.output] * (self.passes - self.directions)
        self.shapes = [
            shape
            for width in inputs
            for shape in ((rows, width), (rows, self.output), (self.projected, self.hidden))
        ] + [(rows, int(self.biases in kinds)) for kinds in ((1, 2), (2, 3))] * self.passes
        self.starts = np.cumsum([0] + [rows * columns for rows, columns in self.shapes])

    def step(self, x, h, c, w, r, projection, w_bias, r_bias):
        a = (x @ w.T if w.size else np.tile(x, self.gates)) + w_bias.sum(1)
        b = h @ r.T + r_bias.sum(1)
        if self.cell == GRU:
            reset, update, _ = np.split(sigmoid(a + b), 3, 1)
            candidate = np.tanh(a[:, -self.hidden :] + reset * b[:, -self.hidden :])
            return (1 - update) * candidate + update * h, c
        if self.cell != LSTM:
            return (np.tanh(a + b) if self.cell == TANH else np.maximum(a + b, 0)), c
        i, f, g, o = np.split(a + b, 4, 1)
        c = sigmoid(f) * np.clip(c, -self.clip, self.clip) + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(np.clip(c, -self.clip, self.clip))
        return (h @ projection.T if self.projected else h), c

    def __call__(self, x, h, c, weights):
        """x is [steps, sequences, input]. Gives y, whose padding is 0, and the last states."""
        parts = list(map(np.reshape, np.split(weights, self.starts[1:-1]), self.shapes))
        h, c = h.copy(), c.copy()
        for layer in range(self.layers):
            y = np.zeros((*x.shape[:2], self.directions, self.output))
            for back in range(self.directions):
                i = layer * self.directions + back
                own = parts[3 * i :][:3] + parts[3 * self.passes + 2 * i :][:2]
                for step in range(len(x))[:: -1 if back else 1]:
                    live = self.valid[step]
                    h[i, live], c[i, live] = self.step(x[step, live], h[i, live], c[i, live], *own)
                    y[step, live, back] = h[i, live]
            x = y.reshape(*x.shape[:2], -1)
        return x, h, c

    def stored(self, values):
        if self.layout == PACKED:
            return values[self.valid]
        return values.swapaxes(0, 1) if self.layout == BY_SEQUENCE else values

    def describe(self, type):
        states = managed(np.zeros(size("DropoutGetStatesSize", handle), np.uint8))
        given = handle, ctypes.c_float(self.dropout), states, states.size, 1
        dropout = descriptor("Dropout", "SetDropoutDescriptor", *given)
        modes = 0, self.cell, self.biases, self.directions - 1, self.skips, type, type, 0
        sizes = self.input, self.hidden, self.output, self.layers
        made = descriptor("RNN", "SetRNNDescriptor_v8", *modes, *sizes, dropout, 1)
        if self.clip < np.inf:
            assert dnn.RNNSetClip_v9(made, 1, real(-self.clip), real(self.clip)) == 0
        return made

    def sequences(self, type, width, padding=None):
        given = type, self.layout, *self.valid.shape, width, ints(self.lengths), padding
        return descriptor("RNNData", "SetRNNDataDescriptor", *given)

    def inputs(self, seed):
        """Values for x, h, c and the weights."""
        states = (self.passes, len(self.lengths))
        shapes = (*self.valid.shape, self.input), (*states, self.output), (*states, self.hidden)
        x, h, c = (random(*shape, seed=seed + i) for i, shape in enumerate(shapes))
        weights = random(int(self.starts[-1]), seed=seed) / (4 if self.hidden < 9 else 32)
        return [x, h * self.has_states, c * (self.has_states and self.cell == LSTM), weights]


class Run:
    """One call of each kind. The gradients are those of `loss`."""

    def __init__(self, network, type, inputs, trains=True):
        self.network, self.type = network, type
        self.rnn = network.describe(type)
        self.layouts = [
            network.sequences(type, width)
            for width in (network.input, network.directions * network.output)
        ]
        self.x, self.h, self.c, self.weights = self.tensors(Tensor, inputs)
        self.space = self.weights.data.nbytes, self.weights.data
        assert size("GetRNNWeightSpaceSize", handle, self.rnn) == self.space[0]
        spare = ctypes.byref(ctypes.c_size_t())
        room = size("GetRNNTempSpaceSizes", handle, self.rnn, trains, self.layouts[0], spare)
        self.rest = 0, None, room, managed(np.full(room, 255, np.uint8)) if trains else None
        self.expected = network(*inputs)
        self.seeds = [random(*values.shape, seed=7) for values in self.expected]
        self.seeds[0] *= network.valid[..., None]
        self.results = y, hy, cy = self.tensors(lambda v, t: Result(v.shape, t), self.expected)
        self.data = self.layouts[0], self.x.data, self.layouts[1], y.data
        states = *self.given(self.h), hy.data, *self.given(self.c), cy.data
        run("RNNForward", self.rnn, trains, None, *self.data, *states, *self.space, *self.rest)

    def tensors(self, make, values):
        return [make(v, self.type) for v in (self.network.stored(values[0]), *values[1:])]

    def given(self, state):
        return state.descriptor, state.data if self.network.has_states else None

    def used(self, items):
        return [item for i, item in enumerate(items) if i != 2 or self.network.cell == LSTM]

    def loss(self, outputs):
        return sum(np.sum(a * b) for a, b in self.used(zip(outputs, self.seeds, strict=True)))

    def gradients(self):
        dy, dhy, dcy = self.tensors(Tensor, self.seeds)
        dx, dh, dc = (Result(t.data.shape, self.type) for t in (self.x, self.h, self.c))
        dw = Tensor(np.full(self.weights.data.shape, 0.5), self.type)
        data = *self.data[2:], dy.data, self.layouts[0], dx.data
        states = *self.given(self.h), dhy.data, dh.data, *self.given(self.c), dcy.data, dc.data
        run("RNNBackwardData_v8", self.rnn, None, *data, *states, *self.space, *self.rest)
        given = *self.data[:2], *self.given(self.h), *self.data[2:], self.space[0], dw.data
        run("RNNBackwardWeights_v8", self.rnn, 0, None, *given, *self.rest)
        return [dx.values, dh.values, dc.values, dw.values - 0.5]

    def check_gradients(self, inputs, loss_of):
        """Each gradient, along two random directions."""
        for i, found in self.used(enumerate(self.gradients())):
            for seed in range(2 * (i in (0, 3) or self.network.has_states)):
                way = np.random.default_rng(seed).normal(size=inputs[i].shape)
                ends = ([*inputs[:i], inputs[i] + e * way, *inputs[i + 1 :]] for e in (1e-6, -1e-6))
                slope = np.subtract(*map(loss_of, ends)) / 2e-6
                terms = found * (self.network.stored(way) if i == 0 else way)
                error = (NUMERICAL + TOLERANCES[self.type]) * 4 * np.linalg.norm(terms)
                assert terms.sum() == pytest.approx(slope, abs=error)


def check(network, type=DOUBLE):
    inputs = network.inputs(0)
    for trains in (False, True):
        done = Run(network, type, inputs, trains)
        expected = network.stored(done.expected[0]), *done.expected[1:]
        for result, wanted in done.used(zip(done.results, expected, strict=True)):
            result.check(wanted)
    done.check_gradients(inputs, lambda changed: done.loss(network(*changed)))


each_cell = pytest.mark.parametrize("cell", range(4))


@each_cell
@pytest.mark.parametrize("type", REALS)
@pytest.mark.parametrize("layout", range(3))
def test_types_and_layouts(layout, type, cell):
    check(Network(cell, (4, 4, 3, 1) if layout == PACKED else (2, 4, 0, 4, 3), layout), type)


@each_cell
@pytest.mark.parametrize(
    "options",
    [
        {"lengths": (1,), "layers": 1, "directions": 1, "input": 1, "hidden": 1},
        {"lengths": (3, 3), "layout": PACKED, "layers": 4, "directions": 1},
        {"lengths": (0, 0)},
        {"has_states": False},
        {"input": 5, "skips": True},
        *({"biases": biases} for biases in (0, 1, 3)),
    ],
    ids=str,
)
def test_options(options, cell):
    check(Network(cell, **options))


@pytest.mark.parametrize("options", [{"projected": 2}, {"clip": 0.7109375}], ids=str)
def test_options_of_an_lstm(options):
    check(Network(**options))


@pytest.mark.parametrize("cell, projected", [(LSTM, 0), (LSTM, 90), (GRU, 0), (TANH, 0)])
@pytest.mark.parametrize("count", [7, 70])
def test_networks_that_are_divided_among_workers(count, cell, projected):
    lengths = tuple(np.random.default_rng(0).integers(6, 12, count))
    check(Network(cell, lengths, layers=1, input=33, hidden=150, projected=projected), FLOAT)


def test_packed_sequences_that_are_all_empty():
    network, states = Network(GRU, (0, 0), PACKED), random(4, 2, 5)
    hx, hy, weights = Tensor(states), Result(states.shape), Tensor(network.inputs(0)[3]).data
    data = network.sequences(FLOAT, 3), None, network.sequences(FLOAT, 10), None
    rest = None, None, None, weights.nbytes, weights, 0, None, 0, None
    run("RNNForward", network.describe(FLOAT), 0, None, *data, hx, hy.data, *rest)
    hy.check(states)


@each_cell
def test_going_back_twice(cell):
    done = Run(Network(cell), FLOAT, Network(cell).inputs(0))
    np.testing.assert_equal(done.gradients(), done.gradients())


def test_dropout_between_layers():
    network = Network(layers=3, dropout=0.5)
    inputs = network.inputs(0)
    Run(network, DOUBLE, inputs, trains=False).results[0].check(network(*inputs)[0])
    done = Run(network, DOUBLE, inputs)
    hy, expected = done.results[1].values, done.expected[1]
    assert np.allclose(hy[:2], expected[:2]) and not np.allclose(hy[2:4], expected[2:4])

    def loss_of(changed):
        return done.loss([result.values for result in Run(network, DOUBLE, changed).results])

    done.check_gradients(inputs, loss_of)


@pytest.mark.parametrize("network", [Network(projected=2), Network(GRU, biases=3)])
def test_where_the_weights_are(network):
    rnn, tensor = network.describe(FLOAT), dnn.make("CreateTensorDescriptor")
    for i, id in np.ndindex(network.passes, 2 * network.gates + (network.cell == LSTM)):
        matrix, bias, sizes = ctypes.c_void_p(), ctypes.c_void_p(), ints([0] * 8)
        answers = tensor, ctypes.byref(matrix), None, ctypes.byref(bias)
        assert call("GetRNNWeightParams", rnn, i, 1 << 20, 4096, id, *answers) == 0
        assert dnn.GetTensorNdDescriptor(tensor, 3, sizes[7:], sizes[6:], sizes, sizes[3:]) == 0
        kind, gate = divmod(id, network.gates)
        rows = network.hidden if kind < 2 else network.projected
        columns = network.shapes[3 * i + kind][1]
        assert tuple(sizes[:3]) == (1, rows, columns)
        assert matrix.value == 4096 + 4 * (network.starts[3 * i + kind] + gate * rows * columns)
        part = 3 * network.passes + 2 * i + kind
        has_bias = kind < 2 and network.shapes[part][1]
        assert bias.value == (4096 + 4 * (network.starts[part] + gate * rows) if has_bias else None)


def test_padding_and_bad_arguments():
    network = Network()
    done = Run(network, FLOAT, network.inputs(0))

    def forward(y_layout, space=done.space, rest=done.rest):
        data = *done.data[:2], y_layout, done.data[3]
        return call("RNNForward", done.rnn, 1, None, *data, *[None] * 6, *space, *rest)

    assert forward(network.sequences(FLOAT, 9)) == BAD_PARAM
    assert forward(replace(network, lengths=(4,) * 5).sequences(FLOAT, 10)) == BAD_PARAM
    assert forward(done.layouts[1], space=(4, done.space[1])) == BAD_PARAM
    assert forward(done.layouts[1], rest=(0, None, 4, done.rest[3])) == BAD_PARAM
    assert forward(network.sequences(FLOAT, 10, factor(-7))) == 0
    run("ScaleTensor", done.x, factor(1))
    assert np.array_equal(done.results[0].values[..., 0] != -7, network.valid)
