"""The entity-component-system layer of a commons world. It is made when first asked for."""
