"""How often a program of cpp_examples/ gives the library's count, on the sets that accuracy.py reads."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from accuracy import arguments_for, read_cases

from pcsdk.cli.options import add_model_options, open_counter, positive
from pcsdk.counter import Counter
from pcsdk.formats.bundle import Bundle

MODES = ("box", "point", "saved", "absent")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--every", type=positive, default=1, metavar="N", help="take every Nth case")
    add_model_options(parser)
    parser.set_defaults(precision="fp32")
    arguments = parser.parse_args()
    counter, cases = open_counter(arguments), read_cases(arguments.sets)
    prompter = Counter(arguments.model, threads=arguments.threads)  # as `pcsdk prompt` is by default
    with tempfile.TemporaryDirectory() as folder:
        command = [arguments.program.absolute(), Bundle.open(arguments.model).folder, file := Path(folder, "p.json")]
        for mode in MODES:
            agreed = []
            for case in cases[:: arguments.every]:
                if shown := arguments_for(prompter, mode, case, cases):
                    prompter.prompt(case["image"], **shown).save(file)
                    wanted = counter.count(case["image"], prompt=file).count
                    found = json.loads(subprocess.check_output([*command, case["image"]]))["count"]
                    agreed.append(found == wanted)
                    if found != wanted:
                        print(f"  {case['set']} {case['at']}: {found} in C++, {wanted} in Python")
            print(f"{mode}: {sum(agreed)} of {len(agreed)} counts are the same", flush=True)


if __name__ == "__main__":
    main()
