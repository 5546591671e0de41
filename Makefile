PYTHON ?= python3
BIN := .venv/bin
DEMO := $(if $(LOGS),data,data/demo)

.PHONY: install browser lint check test gpu-check demo docs messages

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[test]'
	$(BIN)/python -m compileall -q */mj_*
	touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests of the rules, features, formats and formulas, which start no training and no browser.
LOGIC := $(patsubst %,tests/engine/test_%.py,rules rulesets scoring shanten features leaks replay tables) \
	$(patsubst %,tests/datasets/test_%.py,store samples conditions tensors wait_shapes) \
	tests/etl/test_formats.py tests/crawler/test_etiquette.py tests/agent/test_players.py \
	tests/agent/test_reasons.py tests/agent/test_search.py \
	tests/trainer/test_mathematics.py tests/trainer/rl/test_mathematics.py

check: lint
	$(BIN)/pytest -q -n 2 --dist loadfile $(LOGIC)

# The review's pages are tested in the system's Chromium, or else in Playwright's own. Whether
# their Japanese and Chinese fit shows only with a font for them.
browser: install
	command -v chromium \
	|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium >/dev/null; } \
	|| $(BIN)/playwright install chromium
	fc-list :lang=ja | grep -q . \
	|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq fonts-noto-cjk >/dev/null; } \
	|| echo "Install a font for Japanese and Chinese, such as Noto Sans CJK."

# The engine is compiled with bounds checks for the tests, whose workers would each do it for
# themselves, and beside that without them, for the commands that you run next.
test: lint browser
	NUMBA_BOUNDSCHECK=0 $(BIN)/python -m tests.compile_engine & plain=$$!; \
	$(BIN)/python -m tests.compile_engine && wait $$plain
	$(BIN)/pytest -n 3 --dist loadfile

gpu-check: install
	$(BIN)/python -m benchmarks.gpu_check

# Without LOGS=path/to/logs, the rule-based player's games stand in for people's.
demo: install
	@echo "== 1 of 5: game logs become shards"
ifndef LOGS
	$(BIN)/mj-arena rule@noise=0.2 rule@noise=0.2 --games 600 --save $(DEMO)/games --data $(DEMO)
endif
	$(BIN)/mj-build-shards $(or $(LOGS),$(DEMO)/games) --data $(DEMO)
	@echo "== 2 of 5: a small network learns to imitate those players"
	$(BIN)/mj-train all --name demo --steps 600 --data $(DEMO)
	@echo "== 3 of 5: it plays against the rule-based player, and 2.5 is a draw"
	$(BIN)/mj-arena $(DEMO)/runs/demo rule --games 400 --seed 1 --data $(DEMO)
	@echo "== 4 of 5: it reviews a game of the rule-based player's"
	$(BIN)/mj-arena rule $(DEMO)/runs/demo --games 4 --save $(DEMO)/played --data $(DEMO)
	$(BIN)/mj-review $(DEMO)/played/*-000000.mjlog --seat 0 --seconds 5 --model $(DEMO)/runs/demo --out $(DEMO)/review.html
	@echo "== 5 of 5: self-play tries to improve it, and says whether it did"
	$(BIN)/mj-rl ppo --name demo-ppo --init $(DEMO)/runs/demo --minutes 1.5 --iterations 1 --data $(DEMO)
	@echo
	@echo "To go on, run '. $(BIN)/activate' and then:"
	@echo "  mj-crawl --recent         # or mj-import PATH, for logs that you have"
	@echo "  mj-build-shards"
	@echo "  mj-train all"
	@echo "  mj-rl ppo --init data/runs/all"

docs: install
	$(BIN)/python docs/generate.py

# Brings the catalogues up to date with the source. NEW=ko also begins one for that language.
# Babel's warnings of f-strings are about the slots, and do no harm.
CATALOGUES := -i .venv/messages.pot -d common/mj_common/locale
messages: install
	$(BIN)/pybabel -q extract -F pyproject.toml -k msg -c Translators: --no-location --project mjforge -o .venv/messages.pot agent common
	$(if $(NEW),$(BIN)/pybabel init $(CATALOGUES) -l $(NEW))
	$(BIN)/pybabel update $(CATALOGUES) --ignore-obsolete --ignore-pot-creation-date -w 100
