"""Every method. Importing a method's class here declares it to the service and to `steelyard.core`."""

from steelyard.core.auto.trainer import AutoTransfer
from steelyard.core.errors import InputError
from steelyard.core.generation.style import StyleTransfer
from steelyard.core.generation.table import TableGenerator
from steelyard.core.method import DECLARED
from steelyard.core.relational.model import RelationalModel
from steelyard.core.relational.tamar import TAMAR
from steelyard.core.transfer.boosting.adaboost import AdaBoost
from steelyard.core.transfer.boosting.multisource import MultiSourceTrAdaBoost
from steelyard.core.transfer.boosting.r2 import TrAdaBoostR2
from steelyard.core.transfer.boosting.task import TaskTrAdaBoost
from steelyard.core.transfer.boosting.tradaboost import TrAdaBoost
from steelyard.core.transfer.boosting.two_stage import TwoStageTrAdaBoostR2
from steelyard.core.transfer.joint.aux_knn import AuxKNN
from steelyard.core.transfer.joint.aux_svm import AuxSVM
from steelyard.core.transfer.joint.jiang_zhai import JiangZhai
from steelyard.core.transfer.joint.joint_map import JointMAP
from steelyard.core.transfer.joint.lp_svm import LPSVM
from steelyard.core.transfer.joint.migratory_logit import MigratoryLogit
from steelyard.core.transfer.joint.tsvm import TSVM
from steelyard.core.transfer.pooled import Pooled
from steelyard.core.transfer.source_only import SourceOnly
from steelyard.core.transfer.target_only import TargetOnly
from steelyard.core.transfer.weighted import Weighted
from steelyard.core.weights.auto import AutoWeights
from steelyard.core.weights.classifier import DomainClassifier
from steelyard.core.weights.density import DensityRatio
from steelyard.core.weights.kernel.kliep import KLIEP
from steelyard.core.weights.kernel.kmm import KMM
from steelyard.core.weights.kernel.lsif import LSIF
from steelyard.core.weights.kernel.rulsif import RuLSIF
from steelyard.core.weights.kernel.ulsif import ULSIF
from steelyard.core.weights.label_shift.bbse import BBSE
from steelyard.core.weights.label_shift.em import EM
from steelyard.core.weights.nearest_neighbor import NearestNeighbor
from steelyard.core.weights.rake import Rake
from steelyard.core.weights.sampling import importance_resample, rejection_sample

METHODS = DECLARED
"""Every method, by job kind and then by name."""

__all__ = [
    "BBSE",
    "EM",
    "KLIEP",
    "KMM",
    "LPSVM",
    "LSIF",
    "TAMAR",
    "TSVM",
    "ULSIF",
    "AdaBoost",
    "AutoTransfer",
    "AutoWeights",
    "AuxKNN",
    "AuxSVM",
    "DensityRatio",
    "DomainClassifier",
    "InputError",
    "JiangZhai",
    "JointMAP",
    "MigratoryLogit",
    "MultiSourceTrAdaBoost",
    "NearestNeighbor",
    "Pooled",
    "Rake",
    "RelationalModel",
    "RuLSIF",
    "SourceOnly",
    "StyleTransfer",
    "TableGenerator",
    "TargetOnly",
    "TaskTrAdaBoost",
    "TrAdaBoost",
    "TrAdaBoostR2",
    "TwoStageTrAdaBoostR2",
    "Weighted",
    "importance_resample",
    "rejection_sample",
]
