"""Estimators of one weight per source row, from unlabelled target rows."""

from steelyard.core.weights.auto import AutoWeights as AutoWeights
from steelyard.core.weights.bbse import BBSE as BBSE
from steelyard.core.weights.classifier import DomainClassifier as DomainClassifier
from steelyard.core.weights.density import DensityRatio as DensityRatio
from steelyard.core.weights.em import EM as EM
from steelyard.core.weights.kliep import KLIEP as KLIEP
from steelyard.core.weights.kmm import KMM as KMM
from steelyard.core.weights.lsif import LSIF as LSIF
from steelyard.core.weights.nearest_neighbor import NearestNeighbor as NearestNeighbor
from steelyard.core.weights.rulsif import RuLSIF as RuLSIF
from steelyard.core.weights.sampling import importance_resample as importance_resample
from steelyard.core.weights.sampling import rejection_sample as rejection_sample
from steelyard.core.weights.ulsif import ULSIF as ULSIF
