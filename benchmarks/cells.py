"""The cells of the validation's tables."""


def cell(scores, metric, qtn="all", scale=1, digits=2):
    if (qtn, metric) not in scores:
        return "-"
    value, error, _ = scores[qtn, metric]
    return f"{value * scale:.{digits}f}" + ("" if error is None else f" ± {error * scale:.{digits}f}")


def percent(scores, metric, digits=1):
    return cell(scores, metric, scale=100, digits=digits)


def beside(ours, paper):
    return ours if paper is None else f"{ours} [{paper}]"


def rate(happened, digits=1):
    return f"{100 * happened.mean():.{digits}f} ± {100 * happened.std() / len(happened) ** 0.5:.{digits}f}"
