"""Every plot of a result, for tests that ask only whether each can be drawn."""


def every_plot(result):
    for name in dir(result):
        if name == "plot_coefficients" and not result._family.by_class:
            yield result.plot_coefficients(result.inference(splits=3))  # the default 50 are slow
        elif name.startswith("plot_") and name != "plot_survival":
            yield getattr(result, name)()


def has_marks(drawn):
    """Whether a plot's first panel shows any data, or says that there is none."""
    axes = drawn.figure.axes[0]
    return axes.has_data() or bool(axes.texts) or axes.get_title("left").startswith("No ")
