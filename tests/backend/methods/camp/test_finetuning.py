import torch
from torch import nn

from backend.methods.camp import CAMP, Cases, Encoded, EndToEnd, Training
from backend.methods.camp.training import Descent


class Stacking(nn.Linear):
    def forward(self, items):
        return super().forward(torch.stack(items))


def test_the_gradient_taken_in_parts_is_that_of_the_whole_batch():
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randn(40, 3, generator=generator)
    items, encoder = [None, *inputs[1:]], Stacking(3, 4)
    encoder.weight.data, encoder.bias.data = torch.randn(4, 3, generator=generator), torch.zeros(4)
    cases = Cases.of({"a": Encoded(items, encoder), "b": inputs[:, :2]}, inputs[:, 2] > 0)
    camp = CAMP(training=Training(epochs=1)).fit(cases[:30], cases[30:])
    tuned = EndToEnd(camp, epochs=1).fit(cases[:30], cases[30:])
    descent = Descent(nn.ModuleList([tuned.head, tuned.encoders["a"]]), tuned.training, tuned.generator)

    tuned.generator.manual_seed(1)
    descent.backward(cases[:11], tuned.loss)
    whole = [weights.grad.clone() for weights in descent.weights]
    tuned.generator.manual_seed(1)
    assert len(list(tuned._backward(cases[:11], descent))) == 10
    assert whole[-1].any()
    torch.testing.assert_close([weights.grad for weights in descent.weights], whole, atol=1e-5, rtol=1e-4)
