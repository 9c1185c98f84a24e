"""What a graph holds beside plain ops: control flow, state, datasets and memory."""
