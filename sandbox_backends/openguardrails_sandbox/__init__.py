"""Compile a policy's sandbox block to srt, OpenShell and Rego."""
