"""Two tiny libraries: one that publishes three packages, and one that compiles a wheel for each version of torch."""

_SETUP = """\
import os
from setuptools import Extension, setup

setup(long_description="A library.", long_description_content_type="text/markdown", {})
"""

NAMES = {
    "tests": {"unit": {"image": "python:3.12-slim", "run": "pip install . && python -m pytest -q"}},
    "release": {
        "pypi": "token",
        "packages": {
            "gizmo": {},
            "gizmo-lite": {"env": {"PACKAGE_NAME": "gizmo-lite"}},
            "gizmo-ops": {"path": "ops", "wheels": False},
        },
    },
}
NAMES_FILES = {
    # The build reads a file that the wheel does not ship.
    "setup.py": _SETUP.format(
        'name=os.environ.get("PACKAGE_NAME", "gizmo"), version=open("gizmo/VERSION").read(), packages=["gizmo"], '
        "include_package_data=False"
    ),
    "MANIFEST.in": "include gizmo/VERSION\n",
    "gizmo/VERSION": "1.0.0",
    "gizmo/__init__.py": "def double(x):\n    return 2 * x\n",
    "tests/test_it.py": "import gizmo\n\n\ndef test_double():\n    assert gizmo.double(2) == 4\n",
    "ops/setup.py": _SETUP.format('name="gizmo-ops", version="1.0.0", py_modules=["gizmo_ops"]'),
    "ops/gizmo_ops.py": "",
}

_TORCH = {"torch": ["2.8", "2.9"]}
KERNELS = {
    "tests": {
        "unit": {
            "matrix": _TORCH,
            "python": "3.12",
            "run": "python -c 'import kernels; assert kernels.torch == {torch}'",
        }
    },
    "release": {
        "pypi": "trusted",
        "packages": {
            "kernels": {
                "path": "kernels",
                "tested_by": "unit-{torch}",
                "wheels": {
                    "matrix": _TORCH,
                    "python": "3.12",
                    "env": {"TORCH": "{torch}"},
                    "run": 'test "$TORCH" != "${OUTAGE:-}"\npython setup.py --quiet bdist_wheel',
                    "to": "github",
                },
            }
        },
    },
}
KERNELS_FILES = {
    "kernels/setup.py": _SETUP.format(
        'name="kernels", version="1.0.0" + (f"+torch{torch}" if (torch := os.environ.get("TORCH")) else ""), '
        'ext_modules=[Extension("kernels", ["kernels.c"], define_macros=[("TORCH", torch)])]'
    ),
    "kernels/kernels.c": """\
#include <Python.h>

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "kernels"};

PyMODINIT_FUNC PyInit_kernels(void) {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddObject(module, "torch", PyFloat_FromDouble(TORCH));
    return module;
}
""",
}

# The image's user is not root, and only its entrypoint leads to its Python.
POOLED = {
    "images": {"matrix": "images.yaml", "dockerfile": "Dockerfile", "context": "."},
    "tests": {
        "nodes": {
            "image": "env",
            "pool": "gpu",
            "nodes": 2,
            "keep_entrypoint": True,
            "workdir": "/src",
            "run": "python -c \"import gizmo, sys; assert sys.prefix == '/opt/env'\"\n"
            'if [ "$NODE_RANK" = 1 ] && [ -e gizmo_cli.py ]; then python -c "import gizmo_cli"; fi',
        }
    },
    "release": {
        "packages": {"gizmo": {"wheels": {"image": "python:3.12-slim", "pool": "gpu", "run": "pip wheel -w dist ."}}}
    },
}
POOLED_FILES = NAMES_FILES | {
    "images.yaml": "- {IMAGE_NAME: env, TAGS: []}\n",
    "Dockerfile": """\
FROM python:3.12-slim
RUN python -m venv --without-pip --system-site-packages /opt/env && chown -R 1234 /opt/env \\
 && printf '#!/bin/sh\\nPATH=/opt/env/bin:$PATH exec "$@"\\n' > /activate && chmod +x /activate
USER 1234
ENTRYPOINT ["/activate"]
""",
}
