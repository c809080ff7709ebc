"""Estimators of one weight per source row, from unlabelled target rows."""

from steelyard.core.weights.auto import AutoWeights as AutoWeights
from steelyard.core.weights.classifier import DomainClassifier as DomainClassifier
from steelyard.core.weights.kmm import KMM as KMM
from steelyard.core.weights.sampling import importance_resample as importance_resample
from steelyard.core.weights.sampling import rejection_sample as rejection_sample
