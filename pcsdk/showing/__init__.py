"""From a box, a click or a mask to exemplars."""
