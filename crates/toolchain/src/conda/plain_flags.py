"""Appended to Python's build settings, whose flags would tie every extension to conda's headers and libraries."""


def _drop_prefix(settings: dict[str, object]) -> None:
    prefix = str(settings["prefix"])
    for name in "CC CXX CFLAGS CPPFLAGS LDFLAGS LDSHARED LDCXXSHARED BLDSHARED".split():
        kept: list[str] = []
        for word in str(settings.get(name, "")).split():
            if prefix not in word:
                kept.append(word)
            elif word.startswith(prefix) and kept:
                kept.pop()  # The option that this path belongs to, such as `-isystem`.
        settings[name] = " ".join(kept)


_drop_prefix(globals()["build_time_vars"])
