"""From allocated machine IR to hardware instructions."""
