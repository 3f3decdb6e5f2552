"""A project whose runs are given their images, for the tests of goldens."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import yaml
from support.pictures import drifted, encode, photo
from typer.testing import CliRunner

from farm.cli.commands import app
from farm.errors import FarmError
from farm.goldens.check import check_image
from farm.goldens.store import GoldenStore
from farm.matrix.cells import ImageRequest
from farm.matrix.load import load_matrix
from farm.report.digest import accept_command
from farm.results.migrate import with_ledger
from farm.results.pictures import pictures_of
from farm.results.store import write_summary
from farm.results.summary import BuildRecord, CellRecord, PhoneRecord, RuntimeRecord, Summary

SIZE = (128, 128)
CAT, DOG = photo(1, SIZE), photo(2, SIZE)
CAT_DRIFTED = drifted(CAT, np.random.default_rng(0))
FLAT = np.full_like(CAT, 120)
BGR = CAT[..., ::-1]


class Project:
    """A project in the working directory, whose runs are given their images."""

    def __init__(self):
        self.results, self.runs = Path("farm-results"), 0
        Path("conftest.py").write_text('FARM_MATRIX = "device_matrix.yaml"\n')
        self.configure()

    def configure(self, prompt="a cat", chips=("9400", "8400"), top=None, model=None, **tier):
        settings = {
            "app": {"driver": "own:Driver", "apk": "app.apk"},
            "model": {
                "tiers": {"small": {"size": "128x128", **tier}},
                "steps": [6, 12],
                "prompts": [{"text": prompt, "seed": 7}],
                **(model or {}),
            },
            "chips": {chip: {} for chip in chips},
            **(top or {}),
        }
        Path("app.apk").touch()
        Path("device_matrix.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
        self.matrix = load_matrix(Path("device_matrix.yaml"))

    def run(
        self,
        *images,
        model="m1",
        virtual=False,
        steps=12,
        seed=7,
        use_golden=True,
        firmware="fw1",
        version="8.2.26",
        phone="",
        code=104,
        prompt=None,
        **request,
    ):
        """Each image is (chip, pixels or bytes). Gives each one's cause, None for a pass."""
        shutil.rmtree(self.results, ignore_errors=True)
        tier = self.matrix.model.tiers["small"]
        prompt = prompt or self.matrix.model.prompts[0].text
        cells, self.findings = [], []
        for index, (chip, image) in enumerate(images):
            self.record, finding = check_image(
                image if isinstance(image, bytes) else encode(image),
                ImageRequest(prompt, seed, tier, steps, **request),
                matrix=self.matrix,
                chip=chip,
                virtual=virtual,
                model=model,
                results=self.results,
                folder=self.results / "cells" / str(index),
                use_golden=use_golden,
                firmware=firmware,
                adapter_version=version,
            )
            self.findings.append(finding)
            cells.append(
                CellRecord(
                    test=f"test_image{index}[chip_{chip}]",
                    chip=chip,
                    phone=chip + phone,
                    outcome="failed" if finding else "passed",
                    causes=[finding.cause] if finding else [],
                    check="images",
                    tier="small",
                    images=[self.record],
                    runtime=RuntimeRecord(adapter="libneuron.so", version=version),
                )
            )
        phones = [
            PhoneRecord(id=c + phone, chip=c, firmware=firmware, virtual=virtual) for c, _ in images
        ]
        build = BuildRecord(version_code=code, sha256=f"ab{code}")
        self.runs += 1
        self.summary = Summary(
            run_id=f"r{self.runs}",
            started=self.runs,
            pin_goldens=self.matrix.pin_goldens,
            chips=dict.fromkeys(self.matrix.chips, "required"),
            tiers=["small"],
            virtual=virtual,
            build=build,
            model=model,
            phones=phones,
            cells=cells,
        )
        self.save()
        return [finding and finding.cause for finding in self.findings]

    def golden(self, *args, code=0):
        result = CliRunner().invoke(app, ["golden", *args])
        if isinstance(result.exception, FarmError):
            assert result.exception.exit_code == code, result.exception
            return str(result.exception)
        assert result.exit_code == code, (result.output, result.exception)
        return result.output

    def save(self):
        """After a test has changed the summary's cells."""
        self.summary = with_ledger(self.summary)
        write_summary(self.summary, self.results)

    def accept(self, *indexes, code=0):
        """The report's command for these pictures of the run."""
        start = shlex.split(accept_command(self.summary, self.results, "golden approve"))[2:]
        pictures = pictures_of(self.summary)
        ids = [f"--image={pictures[index].id}" for index in indexes or range(len(pictures))]
        return self.golden(*start or ["approve"], *ids, code=code)

    def files(self):
        return {path: path.read_bytes() for path in Path("golden").rglob("*") if path.is_file()}

    def goldens(self):
        return GoldenStore(self.matrix.goldens).all()
