"""The JSON of the tenhou.net/6 editor, which Mahjong Soul games are exported in too."""
