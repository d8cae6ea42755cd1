"""Appended to Python's build settings, whose flags would tie every extension to conda's headers and libraries."""


def _drop_prefix(settings: dict[str, object]) -> None:
    prefix = str(settings["prefix"])
    for name in "CC CXX CFLAGS CPPFLAGS LDFLAGS LDSHARED LDCXXSHARED BLDSHARED".split():
        words: list[str] = []
        for word in str(settings.get(name, "")).split():
            if prefix not in word:
                words.append(word)
            elif word.startswith(prefix) and words:
                words.pop()  # The option that this path belongs to, such as `-isystem`.
        settings[name] = " ".join(words)


_drop_prefix(globals()["build_time_vars"])
