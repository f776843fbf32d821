"""Usage: pack-wheels.py FOLDER NAME...

Packs installed distributions and their dependencies as wheels, so that uv and pipx can install them with no index.
Compiled modules are left out, which makes the wheels fit any Python. PyYAML falls back to its pure parser.
"""

import re
import sys
import zipfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

INSTALLER_FILES = {'RECORD', 'WHEEL', 'INSTALLER', 'REQUESTED', 'direct_url.json'}


def pack(folder: Path, name: str) -> None:
    distribution = metadata.distribution(name)
    stem = f"{re.sub(r'[-_.]+', '_', distribution.name).lower()}-{distribution.version}"
    target = folder / f'{stem}-py3-none-any.whl'
    if target.exists():
        return
    info = next(file.parent for file in distribution.files if file.name == 'METADATA')
    with zipfile.ZipFile(target, 'w', zipfile.ZIP_DEFLATED, strict_timestamps=False) as wheel:
        for file in distribution.files:
            is_installers = file.parent == info and file.name in INSTALLER_FILES
            if not is_installers and file.suffix not in ('.pyc', '.so') and '..' not in file.parts and file.locate().is_file():
                wheel.write(file.locate(), str(file))
        wheel.writestr(f'{info}/WHEEL', 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n')
        wheel.writestr(f'{info}/RECORD', ''.join(f'{path},,\n' for path in [*wheel.namelist(), f'{info}/RECORD']))
    for requirement in map(Requirement, distribution.requires or []):
        if not requirement.marker or requirement.marker.evaluate({'extra': ''}):
            pack(folder, requirement.name)


output = Path(sys.argv[1])
output.mkdir()
for wanted in sys.argv[2:]:
    pack(output, wanted)
