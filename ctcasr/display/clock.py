"""A place in a recording, as a player shows it."""


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    larger = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{larger}:{tenths / 10:04.1f}"
