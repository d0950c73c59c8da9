-- Records the threshold that goes with a ranker fitted anew.
UPDATE stored_settings SET value = $threshold WHERE name = 'threshold';
