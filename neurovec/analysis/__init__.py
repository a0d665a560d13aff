"""What is known of a nest. How far an answer can be trusted depends on its file.

facts, ranges    proved for every run
predicated       true wherever LLVM's vector loop runs, so it serves the rules of a hint and no rewrite
estimates        guesses, for the model's features and for lifting; no rule may import it
"""
