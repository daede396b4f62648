cc_binary(
    name = "_jax.so",
    srcs = ["jax.c"],
    linkshared = True,
)
