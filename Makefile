PYTHON ?= python3
BIN := .venv/bin
# Tests and committed notebooks see only the sample, in one time zone.
ON_SAMPLE := env -u ACB_DATA -u OPERIT_BACKUP_DIR ACB_HOME=tests/empty_home TZ=UTC

# The shell reads DATA from the environment, so any character in a path stays text.
override DATA := $(value DATA)
export DATA
SAMPLE_UNLESS_OWN := from acb.readers import own_data; print("" if own_data() else "--sample")

# `make lab LANG=zh` chooses the kit's language. It is no locale, so the commands do not inherit it.
ifeq ($(origin LANG),command line)
IN_LANG := --lang $(LANG)
unexport LANG
endif

.PHONY: demo lab test js-check quick reference translations notebooks samples findings benchmarks real-agents wheel-check

demo: .venv/core ## Answer the question, and write the report: for DATA=path, else your own data, else the sample
	@if [ -n "$$DATA" ]; then set -- "$$DATA"; else set -- $$($(BIN)/python -c '$(SAMPLE_UNLESS_OWN)'); fi; \
	$(BIN)/acb check $(IN_LANG) "$$@" && echo && $(BIN)/acb report $(IN_LANG) "$$@" --out report

lab: .venv/lab ## Open JupyterLab on your own copy of the notebooks, which git ignores
	@exec $(BIN)/acb lab $(IN_LANG) $${DATA:+--data "$$DATA"}

test: .venv/test js-check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(ON_SAMPLE) $(BIN)/pytest --nbval --nbval-current-env -n 2 --dist loadscope

js-check: tools/js/node_modules/.package-lock.json ## Type-check and lint the plugin for Operit. It needs Node.js
	npm --prefix tools/js run --silent check

quick: .venv/test ## Without the slow tests and the notebooks
	$(ON_SAMPLE) $(BIN)/pytest -m "not slow" -n 2 --dist loadscope acb tests

reference: .venv/test ## Write docs/reference.md from the docstrings
	$(BIN)/python -m tools.reference

translations: .venv/test ## Bring the Chinese catalogues in step with the English
	$(BIN)/python -m tools.translations

notebooks: .venv/test ## Refresh the committed outputs, on the sample
	$(ON_SAMPLE) PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter nbconvert --to notebook --execute --inplace --log-level WARN \
		--ExecutePreprocessor.extra_arguments=--IPKernelApp.log_level=ERROR \
		--ExecutePreprocessor.record_timing=False --ExecutePreprocessor.store_widget_state=False \
		--Exporter.preprocessors=nbconvert.preprocessors.CoalesceStreamsPreprocessor \
		--Exporter.preprocessors=acb.notebook.workspace.without_widgets notebooks/*.ipynb

samples: .venv/core
	$(BIN)/python -m simulator

findings: .venv/core ## Refresh docs/findings.md and the README's figure from the public logs in DATA
	$(ON_SAMPLE) $(BIN)/python -m benchmarks.findings "$$DATA"

benchmarks: .venv/core ## DATA is the folder of the public accounts' archives
	$(ON_SAMPLE) $(BIN)/python -m benchmarks.diagnosis "$$DATA"
	$(ON_SAMPLE) $(BIN)/python -m benchmarks.replay "$$DATA"
	$(ON_SAMPLE) $(BIN)/python -m benchmarks.split "$$DATA"
	$(ON_SAMPLE) $(BIN)/python -m benchmarks.speed --accounts "$$DATA"

real-agents: .venv/core ## Check acb against the real agents, which it downloads to AGENTS. ONLY names agents or checks
	$(BIN)/python -m benchmarks.real_agents --downloads "$(or $(AGENTS),.venv/real_agents)" $(ONLY)

wheel-check: .venv/core
	PYTHON=$(BIN)/python sh .ci/check-wheel

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

tools/js/node_modules/.package-lock.json: tools/js/package-lock.json
	cd tools/js && npm ci --include=dev --ignore-scripts --no-audit --no-fund

.venv/core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/lab .venv/test: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$(@F)]"
	@touch .venv/core $@
