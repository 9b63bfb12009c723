"""An entity-component-system world."""
