export PATH := $(PATH):$(HOME)/.local/bin:$(HOME)/.cargo/bin
BIN := .venv/bin
CRATE := --manifest-path engine/Cargo.toml
BRIEF ?= briefs/first-study.md

.PHONY: run test setup setup-tests lint docs reference check soak

# Without MODEL=provider/model, a rehearsal, which needs no account and no network.
run: setup
ifeq ($(origin MODEL),command line)
	$(BIN)/delegate run "$(BRIEF)" --model "$(MODEL)"
else
	@echo "Rehearsing $(BRIEF). The first study takes 1 to 3 minutes on two cores."
	UV_OFFLINE=1 CARGO_NET_OFFLINE=true $(BIN)/delegate run "$(BRIEF)" --rehearse
	@echo
	@echo 'To get the `delegate` command in this shell: . .venv/bin/activate'
	@echo 'Then try `delegate status`, or the tutorial docs/tutorials/task.md'
endif

test: setup-tests
	cargo test --quiet --locked $(CRATE)
	$(BIN)/pytest -q -n 2 --dist worksteal $(TESTS)

setup:
	@sh scripts/setup.sh

setup-tests:
	@sh scripts/setup.sh --tests

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	cargo fmt --check $(CRATE)
	PYO3_PYTHON="$(CURDIR)/$(BIN)/python" cargo clippy --quiet --locked --all-targets --features python $(CRATE) -- -D warnings

# The manual as a site, in site/. A broken link fails it.
docs: setup
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

# Writes docs/reference/ again, from the commands and the settings.
reference: setup
	$(BIN)/python scripts/reference.py

# All that CI runs.
check: lint docs
	$(BIN)/delegate study audit
	sh scripts/try-install.sh wheel
	$(MAKE) test

soak:
	@sh scripts/setup.sh --tests --soak
	$(BIN)/pytest -q -n 2 -m soak
	sh scripts/try-install.sh git
