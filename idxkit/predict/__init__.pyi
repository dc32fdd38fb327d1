from .answers import Answer as Answer
from .answers import Prediction as Prediction
from .predicting import predict as predict
