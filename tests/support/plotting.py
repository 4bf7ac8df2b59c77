"""Every plot of a result, for tests that ask only whether each can be drawn."""


def every_plot(result):
    for name in dir(result):
        if name == "plot_coefficients" and not result._family.by_class:
            yield result.plot_coefficients(result.inference(splits=3))  # the default 50 are slow
        elif name.startswith("plot_") and name != "plot_survival":
            yield getattr(result, name)()
