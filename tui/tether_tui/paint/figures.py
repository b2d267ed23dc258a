"""Numbers in few cells."""


def duration(ms: int) -> str:
    seconds = ms // 1000
    if seconds < 60:
        return f"{ms}ms" if 0 < ms < 1000 else f"{max(seconds, 0)}s"
    minutes = seconds // 60
    return f"{minutes}m{seconds % 60:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def quantity(number: int) -> str:
    if number < 1000:
        return str(number)
    scaled, unit = (number / 1e3, "k") if number < 999_500 else (number / 1e6, "M")
    return f"{scaled:.{int(scaled < 10)}f}".removesuffix(".0") + unit
