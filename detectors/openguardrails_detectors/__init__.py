"""The bundled detectors. Each is found through its entry point, as a vendor's is."""
