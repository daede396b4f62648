import struct

import pytest
import rattler_build

from tests.support import channels, native, wheels

NEEDS_GLIBC_2_25 = "int getrandom(void *, long, int); int f(void) { return getrandom(0, 0, 0); }"
# std::filesystem::current_path(), which came with GLIBCXX_3.4.26.
NEEDS_GCC_9 = (
    "void _ZNSt10filesystem12current_pathEv(void); void *f = _ZNSt10filesystem12current_pathEv;"
)
LIBSTDCXX = "-l:libstdc++.so.6"


def audit(cold, binary, platform, code):
    wheel = wheels.wheel(cold.index, "a", "1", {"a/b.so": binary}, tag=f"py3-none-{platform}")
    return cold.json("audit", wheel, code=code)


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def universal(*slices):
    header = struct.pack(">2I", 0xCAFEBABE, len(slices))
    for number, data in enumerate(slices, 1):
        header += struct.pack(
            ">5I", struct.unpack_from("<I", data, 4)[0], 0, number << 14, len(data), 14
        )
    return b"".join(part.ljust(1 << 14, b"\0") for part in (header, *slices))


def test_the_true_floors_are_reported_and_a_sound_wheel_has_no_finding(cold):
    linux = audit(cold, native.elf(NEEDS_GLIBC_2_25, "-lc"), "manylinux_2_27_x86_64", 0)
    assert (linux["requires"], linux["findings"]) == ({"__glibc": "2.25"}, [])
    fat = universal(native.macho((15, 0), cpu=0x01000007), native.macho((10, 15)))
    mac = audit(cold, fat, wheels.MAC, 0)
    assert (mac["requires"], mac["findings"]) == ({"__osx": "10.15"}, [])


ELF_FAULTS = [
    ((NEEDS_GLIBC_2_25, "-lc"), "tag-too-low", "needs 2.25", 1),
    ((NEEDS_GCC_9, LIBSTDCXX), "tag-too-low", "GLIBCXX_3.4.26, from GCC 9", 1),
    (("int f;", "-l:libgomp.so.1"), "library-not-supplied", "libgomp.so.1", 1),
    (("int f;", "-Wl,-rpath,$ORIGIN:/opt/build"), "absolute-search-path", "/opt/build", 0),
    (("int f;", "-Wl,-z,execstack"), "executable-stack", "a/b.so", 0),
]
MACHO_FAULTS = [
    (native.macho((14, 0)), "tag-too-low", "needs 14.0", 1),
    (native.macho(cpu=0x01000007), "wrong-architecture", "x86_64", 1),
    (native.macho(needs=["/opt/homebrew/lib/libz.dylib"]), "library-not-supplied", "homebrew", 1),
    (native.macho(needs=["@rpath/libgone.dylib"]), "library-not-supplied", "libgone", 1),
    (native.macho(rpaths=["/Users/builder"]), "absolute-search-path", "/Users/builder", 0),
    (flipped(native.macho(), 5000), "bad-signature", "broken", 1),
    (native.macho(signed=False), "bad-signature", "absent", 1),
]


def assert_one_finding(report, finding, cause):
    (found,) = report["findings"]
    assert found["id"] == finding
    assert cause in found["cause"]
    assert found["fix"]


@pytest.mark.parametrize(("compiled", "finding", "cause", "code"), ELF_FAULTS)
def test_a_fault_in_an_elf_file_is_found(cold, compiled, finding, cause, code):
    assert_one_finding(audit(cold, native.elf(*compiled), wheels.LINUX, code), finding, cause)


@pytest.mark.parametrize(("binary", "finding", "cause", "code"), MACHO_FAULTS, ids=range(7))
def test_a_fault_in_a_mach_o_file_is_found(cold, binary, finding, cause, code):
    assert_one_finding(audit(cold, binary, wheels.MAC, code), finding, cause)


@pytest.mark.parametrize("platform", [wheels.MAC, "any", "linux_aarch64", "musllinux_1_2_aarch64"])
def test_a_linux_binary_under_another_tag_is_found(cold, platform):
    assert_one_finding(
        audit(cold, native.elf("int f;"), platform, 1), "wrong-architecture", "a/b.so"
    )


@pytest.mark.parametrize(
    ("depends", "findings"),
    [
        (["__glibc >=2.25", "libstdcxx >=9"], []),
        (["__glibc >=2.17,<3.0.a0", "libstdcxx-ng >=12"], ["floor-too-low"]),
        (["__glibc >=2.25", "libstdcxx >=8"], ["floor-too-low"]),
        (["__glibc >=2.25"], ["library-not-supplied"]),
    ],
)
def test_a_conda_package_is_judged_by_its_dependencies(cold, depends, findings):
    binary = native.elf(NEEDS_GLIBC_2_25 + NEEDS_GCC_9.replace("*f", "*g"), "-lc", LIBSTDCXX)
    channels.stand_in(cold.index, "a", "1", files={"lib/b.so": binary}, depends=depends)
    report = cold.json("audit", cold.index / "linux-64/a-1-0.conda", code=len(findings))
    assert [finding["id"] for finding in report["findings"]] == findings
    assert report["libstdcxx"] == "9"


@pytest.mark.parametrize(
    ("name", "code"), [("a-1-py3-none-any.whl", 5), ("a-1-0.conda", 5), ("a.txt", 2)]
)
def test_a_file_that_is_not_a_package_is_refused(cold, name, code):
    (cold.root / name).write_text("<html>Not found</html>")
    assert name in cold.run("audit", name, code=code).stderr


def test_the_older_conda_format_is_read_too(cold):
    files, legacy = (
        {"lib/b.so": native.elf(NEEDS_GLIBC_2_25, "-lc")},
        rattler_build.ArchiveType.TarBz2,
    )
    channels.stand_in(
        cold.index, "a", "1", files=files, depends=["__glibc >=2.28"], archive_type=legacy
    )
    assert cold.json("audit", cold.index / "linux-64/a-1-0.tar.bz2")["requires"] == {
        "__glibc": "2.25"
    }
