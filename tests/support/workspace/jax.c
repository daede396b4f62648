/* The few declarations of Python's stable ABI that it uses, so that Bazel needs no header. */
struct method { const char *name; void *(*call)(void *, void *); int flags; const char *doc; };
struct module { long base[5]; const char *name, *doc; long size; struct method *methods; void *rest[4]; };
void *PyFloat_FromDouble(double);
void *PyModule_Create2(struct module *, int);

static void *scale(void *self, void *none) { return PyFloat_FromDouble(2.0); }

static struct method methods[] = {{"scale", scale, 4}, {0}};
static struct module module = {{1}, "_jax", 0, -1, methods};

void *PyInit__jax(void) { return PyModule_Create2(&module, 3); }
