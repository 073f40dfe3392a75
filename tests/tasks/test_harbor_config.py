from assay.tasks.harbor.config import instructions


def test_a_heredocs_lines_are_not_taken_for_instructions(folder):
    script = "RUN cat <<'END'\nFROM t\nworkdir = x\nEND\n"
    folder.write("environment/Dockerfile", f"FROM a\nWORKDIR /app\n{script}WORKDIR src\n{script}")
    assert instructions(folder.root, "WORKDIR") == ["/app", "src"]
