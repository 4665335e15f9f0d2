"""Helpers shared by the test folders."""

import pytest

pytest.register_assert_rewrite("support.compare")
