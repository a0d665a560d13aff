"""Code to vectors: path contexts, features, and the code2vec encoder."""
