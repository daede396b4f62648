"""Packaging mistakes, put into a lock as a wrong table row would put them."""

from dataclasses import replace

from jaxforge import lockfile, plan


def relock_with(stock, fault):
    lock = lockfile.load(stock.root)
    faulty = replace(lock, packages=tuple(map(fault, lock.packages)))
    assert faulty != lock
    lockfile.save(stock.root, plan.seal(faulty, lock, lock.staging))
    stock.run("render")
    stock.run("build")


def without_rpath(name):
    def fault(package):
        bare = replace(package.layout, rpath=None)
        return replace(package, layout=bare) if package.name == name else package

    return fault


def without_libdevice(package):
    links = tuple(link for link in package.layout.links if "libdevice" not in link.path)
    return replace(package, layout=replace(package.layout, links=links))
