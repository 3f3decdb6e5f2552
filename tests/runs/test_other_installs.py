"""Faults that a new model, or an install other than the plain one, must not hide."""

import numpy as np
from support.runs import Project

from farm.matrix.load import load_matrix
from farm.model.survey import write_lock

CPU_WHEN_COLD = """
import pathlib, farm

class Mine:
    cold = pathlib.Path("cold")
    def __init__(self, context): self.context = context
    def download(self): self.cold.unlink(missing_ok=True)
    def clear_cache(self): self.cold.touch()
    def generate(self, request):
        device = "cpu" if self.cold.exists() else "mtk-mdla"
        for name in self.context.matrix.model.graphs:
            self.context.emit(farm.Graph(name, "compiled", device=device))
        goldens = self.context.matrix.goldens
        return next(goldens.glob("square-fp16/a-red*-12steps-*/*.png")).read_bytes()
"""


def test_a_fallback_to_the_cpu_in_a_cold_start_fails_if_the_profile_checks_the_npu(project):
    project.write("mine.py", CPU_WHEN_COLD)
    profiles = {"cold": {"checks": ["cold"], "waive": {"npu": "it may use the CPU"}}}
    project.edit(app={"driver": "mine:Mine", "instrument": None}, profiles=profiles)
    chosen = ("-k", "9400-square-fp16 and (npu_ran or cold_compile)")
    run = project.run("--profile=nightly", *chosen).expect(1)
    assert run.cell("npu_ran")["outcome"] == "passed"
    assert run.cell("cold_compile")["causes"] == ["backend-fallback"]
    assert project.run("--profile=cold", *chosen).cell("cold_compile")["outcome"] == "passed"


def test_new_weights_do_not_excuse_a_table_that_is_read_wrongly(tmp_path):
    project, model = Project(tmp_path, "shifted-schedule"), tmp_path / "build/published"
    (encoder,) = model.rglob("text_encoder.npy")
    weights = np.load(encoder)
    noise = np.random.default_rng(0).normal(0, 0.2 * weights.std(), weights.shape)
    np.save(encoder, (weights + noise).astype(weights.dtype))
    write_lock(model, tmp_path / "build/assets.lock.json", matrix=load_matrix(project.matrix))
    (cell,) = project.run("--profile=nightly", "-k", "9400-square-fp16 and trace").expect(1).cells
    assert cell["causes"] == ["tensor-diverged"] and "`step_table`" in cell["message"]
