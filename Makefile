BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder --durations 10
# With all that these import, this is what a job runs on macOS and Windows too.
ON_ANY_SYSTEM := $(addprefix slipway/ci/,__main__.py checkout.py legs/parts.py legs/inside packages/installing.py \
	packages/slipway_wheels)
# The sandbox starts Python hundreds of times, so let it keep its bytecode.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup sandbox test test-all quick lint bench generated lock lock-ci lock-controller

setup: .venv/installed

# The lock file pins uv too, so pip installs that one entry and uv installs the rest.
.venv/installed: requirements.lock pyproject.toml
	@echo Installing Slipway and its tools in .venv
	@python3 -m venv .venv
	@awk '/^[a-z]/ { keep = /^uv==/ } keep' requirements.lock > .venv/uv.lock
	@$(BIN)/pip install --quiet --require-hashes -r .venv/uv.lock
	@$(BIN)/uv pip install --quiet --python .venv --compile-bytecode --require-hashes -r requirements.lock
	@$(BIN)/uv pip install --quiet --python .venv --no-deps --no-build-isolation --editable .
	@touch $@

sandbox: setup
	$(BIN)/slipway sandbox up

test: setup
	$(PYTEST) -m "not exhaustive"

test-all: setup
	$(PYTEST)

quick: setup
	$(BIN)/pytest --numprocesses 2 -m "not slow and not exhaustive"

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32 $(ON_ANY_SYSTEM)
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin $(ON_ANY_SYSTEM)
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/library.py

generated: setup
	$(BIN)/python tests/spec/test_generated.py
	$(BIN)/python -m tests.workflows.test_examples
	$(BIN)/python -m tests.test_manual
	$(BIN)/python -m slipway.previews write-workflow

lock:
	$(BIN)/uv pip compile --quiet pyproject.toml --extra sandbox --group dev --universal --python-version 3.11 \
		--generate-hashes --no-header --no-annotate --output-file requirements.lock
	$(MAKE) lock-ci

# The libraries that jobs install. From Python 3.11 on, they have the versions that the tests run with.
lock-ci:
	sed -n "s/^\([a-z][^ ]*\) [^;]*$$/\1 ; python_version >= '3.11'/p" requirements.lock > .venv/tested.txt
	for group in aws build coverage lint packages plan publisher stacks; do \
		$(BIN)/uv pip compile --quiet --group ci-$$group --constraint .venv/tested.txt --universal --python-version 3.10 \
			--generate-hashes --no-header --no-annotate --output-file slipway/ci/locks/$$group.txt || exit; \
	done

# The libraries in the controller's Lambda package, each with the hash of its one wheel for Lambda.
lock-controller:
	printf 'botocore\npyjwt[crypto]\n' | $(BIN)/uv pip compile --quiet - --python-version 3.13 \
		--python-platform x86_64-manylinux_2_28 --only-binary :all: --upgrade --output-file .venv/controller.txt
	$(BIN)/python -m slipway.observe.downloads .venv/controller.txt > .venv/controller.lock
	mv .venv/controller.lock slipway/controller/requirements.lock
