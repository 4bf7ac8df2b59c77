"""Every plot of a result, for tests that ask only whether each can be drawn."""


def every_plot(result):
    for name in dir(result):
        if name == "plot_coefficients":
            yield result.plot_coefficients(result.inference(splits=3))  # the default 50 are slow
        elif name.startswith("plot_"):
            yield getattr(result, name)()
