from slipway.rehearsal.dockerfile import redirect


def redirected(text, extra=None, **arguments):
    return redirect(text, arguments, lambda name: f"mirror/{name}", extra or {}).splitlines()


def test_a_base_image_is_found_through_arguments_and_their_defaults():
    text = 'ARG CUDA="12.8" OS\nARG BASE=cuda:${CUDA}-${OS:-ubuntu}\nfrom --platform=linux/amd64 \\\n  $BASE as base\n'
    assert redirected(text)[-1] == "from --platform=linux/amd64   mirror/cuda:12.8-ubuntu as base"
    assert "mirror/cuda:11-ubuntu" in redirected(text, CUDA="11")[-1]


def test_stages_keep_their_names_and_other_sources_are_redirected():
    lines = [
        "FROM scratch AS Base",
        "FROM base",
        "COPY --from=base /a /a",
        "COPY --from=0 /a /a",
        "RUN mail --from=someone",
    ]
    outside = "COPY --link --from={0}uv:1 /uv /uv\nRUN --mount=type=bind,from={0}tools,target=/t true"
    assert redirected("\n".join([*lines, outside.format("")])) == [*lines, *outside.format("mirror/").splitlines()]


def test_a_script_inside_a_dockerfile_is_left_alone():
    script = ["RUN python <<'END'", "# a comment", "FROM here", "", "END"]
    assert redirected("\n".join(["# syntax=docker/dockerfile:1", "FROM a", *script])) == ["FROM mirror/a", *script]


def test_every_stage_gets_the_extra_arguments():
    assert redirected("FROM a\nFROM b", {"K": "v"}) == ["FROM mirror/a", "ARG K=v", "FROM mirror/b", "ARG K=v"]
