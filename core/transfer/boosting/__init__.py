"""Trainers that reweigh rows round by round."""

from steelyard.core.transfer.boosting.adaboost import AdaBoost as AdaBoost
from steelyard.core.transfer.boosting.multisource import MultiSourceTrAdaBoost as MultiSourceTrAdaBoost
from steelyard.core.transfer.boosting.r2 import TrAdaBoostR2 as TrAdaBoostR2
from steelyard.core.transfer.boosting.task import TaskTrAdaBoost as TaskTrAdaBoost
from steelyard.core.transfer.boosting.tradaboost import TrAdaBoost as TrAdaBoost
from steelyard.core.transfer.boosting.two_stage import TwoStageTrAdaBoostR2 as TwoStageTrAdaBoostR2
