PYTHON ?= python3
BIN := .venv/bin
DEMO := data/demo

.PHONY: install lint test demo docs

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[test]'
	touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Each of pytest's workers would otherwise compile the engine for itself.
test: lint
	$(BIN)/python -m tests.compile_engine
	$(BIN)/pytest -n 2 --dist loadfile

ifdef LOGS
demo: install
	$(BIN)/mj-build-shards $(LOGS)
	$(BIN)/mj-train discard
else
demo: install
	@echo "== 1 of 4: the rule-based player plays 600 games, which are saved as Tenhou's XML"
	$(BIN)/mj-arena rule@noise=0.2 rule@noise=0.2 --games 600 --save $(DEMO)/games --data $(DEMO)
	@echo "== 2 of 4: the logs become shards"
	$(BIN)/mj-build-shards $(DEMO)/games --data $(DEMO)
	@echo "== 3 of 4: a small network learns to imitate those players"
	$(BIN)/mj-train all --name demo --steps 500 --data $(DEMO)
	@echo "== 4 of 4: it plays against its teacher, and 2.5 is a draw"
	$(BIN)/mj-arena $(DEMO)/runs/demo rule --games 400 --seed 1 --data $(DEMO)
	@echo
	@echo "To go on with real logs, run '. $(BIN)/activate' and then:"
	@echo "  mj-crawl --recent         # or mj-import PATH, for logs that you have"
	@echo "  mj-build-shards"
	@echo "  mj-train all"
	@echo "  mj-arena data/runs/all starter"
endif

docs: install
	$(BIN)/python docs/generate.py
