from readers import distinct_replies  # noqa: F401
