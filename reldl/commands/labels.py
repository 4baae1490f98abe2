def labels() -> None:
    raise NotImplementedError
