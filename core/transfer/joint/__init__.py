"""Trainers that minimise the source's and the target's losses together."""

from steelyard.core.transfer.joint.aux_knn import AuxKNN as AuxKNN
from steelyard.core.transfer.joint.aux_svm import AuxSVM as AuxSVM
from steelyard.core.transfer.joint.jiang_zhai import JiangZhai as JiangZhai
from steelyard.core.transfer.joint.joint_map import JointMAP as JointMAP
from steelyard.core.transfer.joint.lp_svm import LPSVM as LPSVM
from steelyard.core.transfer.joint.migratory_logit import MigratoryLogit as MigratoryLogit
from steelyard.core.transfer.joint.tsvm import TSVM as TSVM
