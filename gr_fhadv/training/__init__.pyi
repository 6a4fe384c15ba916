from .classifier import train_classifier as train_classifier
from .generator import train_generator as train_generator
from .loop import Recipe as Recipe
