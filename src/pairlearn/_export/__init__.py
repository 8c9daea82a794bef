"""A fitted model as one ONNX file. Each file here restates one step of `predict` as a graph.

    inputs ──> features ──> scores ──> outputs

`entry` joins the steps, and holds the file against `predict` before it is written.
"""
