from .gallery import write_gallery as write_gallery
from .index import Match as Match
from .index import PoseIndex as PoseIndex
