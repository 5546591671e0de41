"""`resnet`: a token for each of the 34 kinds, convolved within each suit and then attended."""
