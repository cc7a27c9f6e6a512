from tests.doctor.conftest import aimed_at_the_stand_ins, api, org

__all__ = ["aimed_at_the_stand_ins", "api", "org"]
