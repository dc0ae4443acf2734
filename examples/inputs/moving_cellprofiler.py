import shutil


def prepare(data):
    shutil.copytree(data / "screens/cellprofiler-examplehuman", "ExampleHuman", copy_function=shutil.copyfile)
    for mask in ("cells.tif", "nuclei.tif"):
        shutil.copyfile(data / "screens/cellprofiler-reference/examplehuman" / mask, mask)
