"""Random nnet3 configs, for the combinations of descriptors, recurrence and pooling that no real model has.

Each function takes its choices from `rng`, a `random.Random`. Some of the configs cannot be computed.
With `streams`, a network reads no fixed frame and has no recurrence that reads the future.
"""

# Of the input, and of every layer.
DIM = 4
# A config adds its nodes to this network, and replaces its output.
EMPTY_NETWORK = (
    f"<Nnet3> \ninput-node name=input dim={DIM}\noutput-node name=output input=input\n\n<NumComponents> 0 </Nnet3> "
).encode()
POOLING_PROBABILITY = 0.3


def other_times(rng, node, depth):
    """A descriptor that reads `node` through `depth` levels of Offset, Round and Switch. Most are Offset."""
    if depth == 0:
        return node
    inner = other_times(rng, node, depth - 1)
    other = other_times(rng, node, depth - 1)
    offset = f"Offset({inner}, {rng.randint(-4, 4)})"
    rounded = f"Round({inner}, {rng.randint(2, 4)})"
    return rng.choice([offset, offset, offset, offset, rounded, f"Switch({inner}, {other})"])


def optional_input(rng, nodes, streams):
    """A descriptor that reads some of `nodes`, and falls back on something else where they are not computable."""
    first = other_times(rng, rng.choice(nodes), rng.randint(1, 2))
    second = other_times(rng, rng.choice(nodes), rng.randint(1, 2))
    fixed_time = f"ReplaceIndex({rng.choice(nodes)}, t, {rng.randint(-1, 3)})"
    choices = [f"IfDefined(Sum({first}, {second}))", f"Failover({first}, {second})"]
    if not streams:
        choices.append(f"IfDefined({fixed_time})")
    return rng.choice(choices)


def recurrent_inputs(rng, layer, previous_layer, streams):
    """Up to two descriptors by which `layer` reads itself. All of them read the past, or all the future."""
    direction = -1 if streams else rng.choice((-1, 1))
    delays = [direction * rng.randint(1, 3) for _ in range(rng.randint(0, 2))]
    inputs = []
    for delay in delays:
        delayed = f"Offset({layer}, {delay})"
        fallback = other_times(rng, previous_layer, 1)
        inputs.append(rng.choice([f"IfDefined({delayed})", f"Failover({delayed}, {fallback})"]))
    return inputs


def component_lines(name, kind, settings, descriptor):
    """The config of one component, and of the node that applies it to `descriptor`."""
    return (
        f"component name={name} type={kind}Component {settings}\n"
        f"component-node name={name} component={name} input={descriptor}\n"
    )


def pooling_lines(rng, layer, previous_layer, period):
    """The config of the node LAYER.means, which averages `previous_layer` over a window once in `period` frames."""
    left = period * rng.randint(0, 3)
    right = period * rng.randint(1, 3)
    extraction = f"input-dim={DIM} output-period={period} include-variance=false"
    # The extraction puts a count before the sums.
    pooling = f"input-dim={DIM + 1} input-period={period} left-context={left} right-context={right}"
    config = component_lines(f"{layer}.blocks", "StatisticsExtraction", extraction, previous_layer)
    config += component_lines(f"{layer}.means", "StatisticsPooling", pooling, f"{layer}.blocks")
    return config


def layer_lines(rng, layer, earlier_layers, streams):
    """The config of an affine component and a tanh, which read the earlier layers, and perhaps their own output."""
    previous_layer = earlier_layers[-1]
    inputs = [other_times(rng, previous_layer, rng.randint(0, 2)), optional_input(rng, earlier_layers, streams)]
    inputs += recurrent_inputs(rng, layer, previous_layer, streams)

    config = ""
    if rng.random() < POOLING_PROBABILITY:
        period = rng.randint(1, 3)
        config += pooling_lines(rng, layer, previous_layer, period)
        inputs.append(f"Round({layer}.means, {period})")

    affine = f"input-dim={DIM * len(inputs)} output-dim={DIM} param-stddev=0.2"
    config += component_lines(f"{layer}.affine", "Affine", affine, f"Append({', '.join(inputs)})")
    config += component_lines(layer, "Tanh", f"dim={DIM}", f"{layer}.affine")
    return config


def random_config(rng, streams):
    """The config of a network of three layers."""
    layers = ["input"]
    config = ""
    for layer in ("x", "y", "z"):
        config += layer_lines(rng, layer, layers, streams)
        layers.append(layer)
    return config + f"output-node name=output input={other_times(rng, layers[-1], 1)}\n"
