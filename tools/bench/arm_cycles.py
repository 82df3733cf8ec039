"""Estimate the cycles that ARM cores spend on a block of 32 weights, in our products and in ggml's.

Each kernel is traced under qemu, and llvm-mca times the instructions that ran as if all data were in the L1 cache.
LLAMA_CPP is a checkout of llama.cpp. This needs aarch64-linux-gnu-g++, qemu-aarch64 and LLVM 19.
"""

import json
import re
import subprocess
from pathlib import Path

import click
from gguf import GGMLQuantizationType

from edgespec.bench.tables import table

SIMD = Path(__file__).parents[2] / "edgespec/kernels/src/simd"
GCC = "aarch64-linux-gnu-gcc"
# Each set's architecture, the layouts that ggml can repack weights to on it, and llvm-mca's models of its cores.
SETS = {
    "armv8": ("armv8-a", [], ["cortex-a53", "cortex-a72"]),
    "neon": ("armv8.2-a+dotprod", ["4x4", "8x4"], ["cortex-a55", "neoverse-n1"]),
    "i8mm": ("armv8.2-a+dotprod+i8mm", ["4x4", "8x4", "4x8", "8x8"], ["cortex-a510", "neoverse-n2", "neoverse-v2"]),
}
WIDTHS, ROWS = (1, 4, 8), 8
# The difference between two lengths leaves out the cost of a call.
SHORT, LONG = 512, 1024


def run(*command: object, text: str | None = None) -> str:
    return subprocess.run(list(map(str, command)), input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


class Program:
    """Our kernels for one set and ggml's for one type, linked to arm_cycles.c."""

    def __init__(self, llama_cpp: Path, folder: Path, kernels: str, weights: str, compiler: str) -> None:
        architecture, layouts, _ = SETS[kernels]
        flags = ["-O3", "-DNDEBUG", f"-march={architecture}", "-ffunction-sections"]
        ggml = llama_cpp / "ggml/src"
        theirs = [folder / f"{kernels}-quants.o", folder / f"{kernels}-repack.o"]
        for source, built in zip(("quants.c", "repack.cpp"), theirs, strict=True):
            if not built.exists():
                includes = [f"-I{ggml / part}" for part in ("../include", ".", "ggml-cpu")]
                run(GCC, *flags, *includes, "-flto", "-c", ggml / "ggml-cpu/arch/arm" / source, "-o", built)
        # ggml's 8x8 layout of Q4_0 is for SVE.
        endings = "|".join(layout for layout in layouts if (weights, layout) != ("Q4_0", "8x8"))
        pattern = rf"\bggml_(?:vec_dot_{weights}|gem[mv]_{weights}_(?:{endings}))_q8_[01K]$"
        self.theirs = re.findall(pattern, run(f"{GCC}-nm", "--defined-only", *theirs), re.IGNORECASE | re.MULTILINE)
        self.ours, self._type, self._path = f"{kernels}_multiply", GGMLQuantizationType[weights], folder / kernels

        ours = folder / f"{kernels}-{Path(compiler.split()[0]).name}.o"
        if not ours.exists() or ours.stat().st_mtime < max(file.stat().st_mtime for file in SIMD.iterdir()):
            run(*compiler.split(), *flags, "-ffp-contract=off", f"-DSET={kernels}", "-c", SIMD / "matmul.c", "-o", ours)
        wanted = [f"-Wl,-u,{name}" for name in (self.ours, *self.theirs)]
        driver = Path(__file__).with_suffix(".c")
        run(GCC, "-O2", "-c", driver, "-o", folder / "driver.o")
        run(GCC, *flags, "-static", "-Wl,--gc-sections", *wanted, folder / "driver.o", ours, *theirs, "-o", self._path)
        self._symbols = {name: int(at, 16) for at, name in re.findall(r"(\w+) T (\w+)", run(f"{GCC}-nm", self._path))}
        listing = run("llvm-objdump-19", "-d", "--no-show-raw-insn", "--mattr=+dotprod,+i8mm", self._path)
        listing = re.sub(r"0x\w+ <.*", ".", listing)
        self._code = {int(at, 16): text for at, text in re.findall(r"^ *(\w+): +\t(.*)", listing, re.MULTILINE)}

    def _trace(self, kernel: str, tokens: int, columns: int) -> str:
        arguments = (kernel, self._symbols[kernel], self._type.value, tokens, columns)
        log = run("qemu-aarch64", "-singlestep", "-d", "exec,nochain", "-D", "/dev/stdout", self._path, *arguments)
        addresses = [int(at, 16) for at in re.findall(r"\[\w+/(\w+)/", log)]
        start, end = (index for index, at in enumerate(addresses) if at == self._symbols["mark"])
        # llvm-mca would charge 100 cycles for each call.
        return "\n".join(self._code[at] for at in addresses[start:end] if not self._code[at].startswith("bl"))

    def cycles(self, kernel: str, tokens: int, cores: list[str]) -> list[float]:
        """For one row's block and all the tokens, on each core."""
        traces = [self._trace(kernel, tokens, columns) for columns in (SHORT, LONG)]
        # A dot product is called again for each row and token.
        blocks = (LONG - SHORT) / 32 * (1 / tokens if "vec_dot" in kernel else ROWS)
        return [(total_cycles(traces[1], core) - total_cycles(traces[0], core)) / blocks for core in cores]


def total_cycles(trace: str, core: str) -> int:
    options = ["-mtriple=aarch64", f"-mcpu={core}", "-iterations=1", "-all-views=0", "-summary-view", "-json"]
    report = json.loads(run("llvm-mca-19", *options, text=re.sub(r"^ret.*", "", trace, flags=re.MULTILINE)))
    return int(report["CodeRegions"][0]["SummaryView"]["TotalCycles"])


@click.command(help=__doc__)
@click.argument("llama_cpp", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--type", "weights", default="Q4_0", show_default=True, help="The weight type.")
@click.option("--set", "sets", type=click.Choice(list(SETS)), multiple=True, default=list(SETS))
@click.option("--compiler", default=GCC, show_default=True, help="The command that compiles our kernels.")
@click.option("--build", type=click.Path(path_type=Path), default="build/arm_cycles", help="Where objects are kept.")
def main(llama_cpp: Path, weights: str, sets: tuple[str, ...], compiler: str, build: Path) -> None:
    build.mkdir(parents=True, exist_ok=True)
    rows = [["estimated cycles, ours / ggml's best", *(f"width {tokens}" for tokens in WIDTHS)]]
    for kernels in sets:
        program, cores = Program(llama_cpp, build, kernels, weights.upper(), compiler), SETS[kernels][2]
        columns = []
        for tokens in WIDTHS:
            rivals = [name for name in program.theirs if ("gemm" if tokens == 1 else "gemv") not in name]
            ours, *theirs = (program.cycles(name, tokens, cores) for name in (program.ours, *rivals))
            columns.append([f"{own:.1f} / {min(others):.1f}" for own, *others in zip(ours, *theirs, strict=True)])
        rows += [[f"{kernels} on {core}", *cells] for core, *cells in zip(cores, *columns, strict=True)]
    click.echo(table(rows))


if __name__ == "__main__":
    main()
