from sklearn.linear_model import ElasticNet
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler


def robust_net(l1_ratio):
    return make_pipeline(RobustScaler(), ElasticNet(alpha=0.0005, l1_ratio=l1_ratio))
